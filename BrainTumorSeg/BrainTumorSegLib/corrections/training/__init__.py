"""Fitting the corrector to simulated corrections of labelled cases."""
