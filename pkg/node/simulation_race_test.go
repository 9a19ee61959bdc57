//go:build race

package node

// The race detector makes a history about ten times as slow.
const simulatedHistories = 40
