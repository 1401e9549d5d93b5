"""The parts that models are built from. No model's name appears here."""
