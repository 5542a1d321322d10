"""Tables of mixed columns: from any library's cells to numbers and codes, and back."""
