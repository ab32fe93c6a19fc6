"""The jobs of a kata's author. They return data."""
