package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// shortestKey is the length of what rand.Text returns.
const shortestKey = 26

// NewKey returns the secret that one job's pods share.
func NewKey() string { return rand.Text() + rand.Text() }

// readKey turns the key in a file into TLS settings for either end. All who
// hold the key derive one key pair from it, and talk only to a peer that
// proves the same pair. Names and dates play no part, so clocks cannot either.
func readKey(file string) (*tls.Config, error) {
	key, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if len(key) < shortestKey {
		return nil, fmt.Errorf("%s holds no key", file)
	}
	seed := sha256.Sum256(key)
	private := ed25519.NewKeyFromSeed(seed[:])
	public := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no authority to ask; VerifyConnection decides
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end does not hold this job's key")
			}
			return nil
		},
	}, nil
}
