package demand

// KeyOf returns the hash under which a user was added.
func (l *Log) KeyOf(user int32) uint64 { return l.userKeys[user] }
