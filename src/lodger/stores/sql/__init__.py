"""What the two databases do alike, in the SQL that both speak."""
