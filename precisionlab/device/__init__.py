"""Real device data: tensor files, the probe kit, and fitting a calibration."""
