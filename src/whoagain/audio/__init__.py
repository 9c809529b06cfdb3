"""The audio front end: decoding, channels, VAD, DTMF and fingerprints."""
