"""Answers to `core/requests.py`. A module is loaded when a request that starts with its name first comes."""
