"""Reasons for a row's score, and each column's importance."""
