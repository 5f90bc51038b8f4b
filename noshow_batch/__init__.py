"""Predicts missed appointments each night and writes the list of patients to phone."""
