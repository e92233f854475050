"""Drones as islands in the range image of a depth camera or a LIDAR."""
