"""Boards, through SSH."""
