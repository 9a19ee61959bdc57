package pki

import "crypto/tls"

// Identity is what one end of a mutual TLS connection trusts and presents.
type Identity struct {
	Trust []byte
	Pair  Pair
}

// TLS returns a configuration that serves a client as well as a server.
func (i Identity) TLS() (*tls.Config, error) {
	config, err := Client(i.Trust, i.Pair)
	if err != nil {
		return nil, err
	}
	config.ClientCAs = config.RootCAs
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config, nil
}
