package archive

import (
	"bytes"
	"testing"
)

func TestTheInstallerOfALaterFormatIsFoundIfItIsSigned(t *testing.T) {
	s := store{}
	b, err := New(s.contents(), []byte("a lock"), s.open)
	check(t, err)
	_, documents := b.Description()
	later := bytes.Replace(documents[0], []byte("{"), []byte(`{"unheardOf":true,`), 1)
	s[blobOf(later)] = later
	b.manifest.ArtifactType = typeBundleAny + "v99"
	b.manifest.Layers[0] = blobOf(later).as(typeContents)
	b.root = encode(b.manifest)
	trusted, stranger := sign(t, b), sign(t, sample(t))

	found, err := FindInstaller(t.Context(), b.root, b.Signature(), s.open, "linux/amd64", trusted)
	if check(t, err); found != b.Contents.Files[0].Entries[0].Stored {
		t.Errorf("got %v", found)
	}
	_, err = FindInstaller(t.Context(), b.root, b.Signature(), s.open, "linux/amd64", stranger)
	wantError(t, err, "trust.keys refuses", "signed by another key")
	_, err = FindInstaller(t.Context(), b.root, nil, s.open, "linux/amd64", trusted)
	wantError(t, err, "is not signed")
	_, err = FindInstaller(t.Context(), b.root, nil, s.open, "linux/arm64")
	wantError(t, err, "no nodeinstall for linux/arm64")
}
