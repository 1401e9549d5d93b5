"""Checks that this computer gives the right answers: small jobs on a device, beside the plain CPU."""
