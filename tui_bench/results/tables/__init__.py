"""Jobs as tables of plain data."""
