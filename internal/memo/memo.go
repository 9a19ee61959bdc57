// Package memo keeps the results of pure functions that one command calls again and again.
package memo

import "sync"

// Func returns a function that calls f once for each argument. It forgets
// nothing, so the arguments must be few, and callers must not change a result.
func Func[K comparable, V any](f func(K) (V, error)) func(K) (V, error) {
	var results sync.Map
	return func(argument K) (V, error) {
		if known, has := results.Load(argument); has {
			return known.(V), nil
		}
		result, err := f(argument)
		if err == nil {
			results.Store(argument, result)
		}
		return result, err
	}
}
