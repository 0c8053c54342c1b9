"""The search behind hunt."""
