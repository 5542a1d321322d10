"""Races between coterie and its peers: `pytest benches`. See README.md in this folder."""
