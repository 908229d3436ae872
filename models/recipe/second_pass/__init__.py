"""The second pass: a phone head on the frozen encoder, and the first pass tuned with it as teacher."""
