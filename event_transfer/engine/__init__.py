"""How training and scoring run. Nothing here knows which method it is running."""
