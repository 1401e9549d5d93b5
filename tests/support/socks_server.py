"""A SOCKS 5 proxy on the loopback address, which leads only to the stand-in for the Hub."""

import select
import socket
from socketserver import BaseRequestHandler, ThreadingTCPServer


class SocksServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub, self.connections = hub.server_address, 0
        self.greeting = b"\x05\x00"  # version 5, with no password
        self.address = f"127.0.0.1:{self.server_address[1]}"


class _Handler(BaseRequestHandler):
    def handle(self):
        client, (host, port) = self.request, self.server.hub
        client.recv(256)
        client.sendall(self.server.greeting)
        if client.recv(256) != b"\x05\x01\x00\x01" + socket.inet_aton(host) + port.to_bytes(2):
            return
        self.server.connections += 1
        with socket.create_connection(self.server.hub) as hub:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            other = {client: hub, hub: client}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
