package version

import "crypto/fips140"

// FIPS140 returns the version of Go's FIPS 140 module if the program runs in that module's approved mode, or "".
// It is "latest" for an ordinary build that GODEBUG has switched to that mode, whose module has no certificate.
func FIPS140() string {
	if !fips140.Enabled() {
		return ""
	}
	return fips140.Version()
}
