"""The pages that a person uses: callers, doubtful links and transcripts."""
