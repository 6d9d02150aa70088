"""The Recognizer: from recordings to transcripts."""
