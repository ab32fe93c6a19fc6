"""From a class's download to each student's file for each kata."""
