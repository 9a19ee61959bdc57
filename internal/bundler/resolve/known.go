package resolve

import "strings"

var codeNames = map[string]string{
	"debian-12":    "bookworm",
	"debian-13":    "trixie",
	"ubuntu-22.04": "jammy",
	"ubuntu-24.04": "noble",
}

// Known returns a distribution's own repositories, if they are open to anyone. Their keys are
// where the packages debian-archive-keyring and ubuntu-keyring put them.
func Known(os, platform string) []Repository {
	name, known := codeNames[os]
	if !known {
		return nil
	}
	if strings.HasPrefix(os, "debian-") {
		return debian(name)
	}
	return ubuntu(name, platform)
}

func debian(name string) []Repository {
	const archive, key = "http://deb.debian.org/debian", "/usr/share/keyrings/debian-archive-keyring.gpg"
	return []Repository{
		{URL: archive, Suites: []string{name, name + "-updates"}, Components: []string{"main"}, Key: key},
		{URL: archive + "-security", Suites: []string{name + "-security"}, Components: []string{"main"}, Key: key},
	}
}

func ubuntu(name, platform string) []Repository {
	archive := "http://archive.ubuntu.com/ubuntu"
	if platform != "linux/amd64" {
		archive = "http://ports.ubuntu.com/ubuntu-ports"
	}
	return []Repository{{
		URL:        archive,
		Suites:     []string{name, name + "-updates", name + "-security"},
		Components: []string{"main", "universe"},
		Key:        "/usr/share/keyrings/ubuntu-archive-keyring.gpg",
	}}
}
