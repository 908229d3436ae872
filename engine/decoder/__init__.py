"""The N-channel Viterbi search. It sees only blocks of scores, whichever model gave them."""
