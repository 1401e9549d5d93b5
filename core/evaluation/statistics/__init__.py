"""How far a score can be trusted: intervals, paired tests and agreement."""
