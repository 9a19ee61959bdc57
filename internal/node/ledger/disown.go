package ledger

// Disown has Undo leave a path alone, as someone else has put their own file there. The next change makes it durable.
func (l *Ledger) Disown(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Paths[path] != nil {
		l.Paths[path] = &entry{Kind: foreign}
	}
}
