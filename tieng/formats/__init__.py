"""Label tables, CTM and STM files, and the writers of transcripts."""
