"""The five predictions: from effects to verdicts, sentences and a conclusion."""
