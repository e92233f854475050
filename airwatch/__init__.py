"""Detect and avoid for small UAVs. Subscribers start at `airwatch.client`."""
