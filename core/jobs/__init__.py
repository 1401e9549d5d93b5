"""What every job shares: events, the error type, and waiting on calls that cannot yield."""
