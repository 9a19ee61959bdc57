//go:build !race

package node

const simulatedHistories = 2000
