// Package version names this release of kubeferry.
package version

// Number is a constant, not a link-time value, so that every way of building
// the same source gives the same installer and therefore the same archive.
const Number = "0.1.0"
