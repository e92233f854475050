"""What the thermal and colour detectors share: proposing, pooling over frames, coverage and blindness."""
