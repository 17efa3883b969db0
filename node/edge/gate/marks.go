package gate

import (
	"crypto"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

// Marks returns for each signing key, as SERVICE/ID, a hash by which two nodes can tell
// that theirs differ. Without the fleet key, no guess at a secret can be tried against it.
func Marks(gates map[string]*Gate, fleetKey []byte) map[string]string {
	marks := map[string]string{}
	for service, g := range gates {
		if g.tokens == nil || len(fleetKey) == 0 {
			continue
		}
		for i, key := range g.tokens.keys {
			name, mac := service+"/"+key.ID, hmac.New(sha256.New, fleetKey)
			mac.Write(fmt.Appendf(nil, "signing key %q %s", name, g.tokens.essences[i]))
			marks[name] = fmt.Sprintf("%.4x", mac.Sum(nil))
		}
	}
	return marks
}

// essenceOf returns what decides which tokens a key accepts. A private key has that of its public one.
func essenceOf(secret string) []byte {
	block, _ := pem.Decode([]byte(secret))
	if block == nil {
		return []byte(secret)
	}
	private, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // It fails for a public key.
	if signer, ok := private.(crypto.Signer); ok {
		public, _ := x509.MarshalPKIXPublicKey(signer.Public()) // It knows all that were parsed.
		return public
	}
	return block.Bytes
}
