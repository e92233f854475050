"""What engines hand to fusion, and the cues that come back. All of it can be stored as MessagePack."""
