"""The `kata` command. Data flows course -> run -> judge -> report; imports point back."""
