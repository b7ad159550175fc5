"""What the fixtures in conftest.py are made of. tests/README.md shows how they are used."""
