"""Minimax risk: the public function, its programs, and the losses with a continuum of actions."""
