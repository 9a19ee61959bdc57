package discover

import (
	"cmp"
	"slices"
	"strings"
)

// setting is a field, a variable or a flag.
type setting struct {
	at          place
	name, value string
}

// part is what a setting contributes to a reference.
type part int

const (
	noPart part = iota
	registryPart
	repositoryPart
	imagePart
	versionPart
	tagPart
	digestPart
	partCount
)

var partNames = map[string]part{
	"registry": registryPart, "hub": registryPart, "repository": repositoryPart, "repo": repositoryPart,
	"image": imagePart, "version": versionPart, "tag": tagPart, "digest": digestPart, "sha": digestPart,
}

// partOf returns what a setting's name ends in, and what comes before:
// AGENT_IMAGE and AGENT_IMAGE_TAG are two parts with the stem "agent".
func partOf(name string) (stem string, p part) {
	w := words(name)
	if n := len(w); n > 1 && w[n-2] == "image" && w[n-1] == "name" {
		w = w[:n-1]
	}
	if len(w) == 0 {
		return "", noPart
	}
	before := slices.DeleteFunc(slices.Clone(w[:len(w)-1]), func(word string) bool {
		return word == "image" || word == "base"
	})
	return strings.Join(before, " "), partNames[w[len(w)-1]]
}

// split is the settings that may make one reference together.
type split [partCount]setting

// settings searches settings that stand side by side, under the field parent.
func (s *scanner) settings(at place, parent string, all []setting) {
	splits := map[string]*split{}
	for _, one := range all {
		stem, p := partOf(one.name)
		if p == noPart || one.value == "" {
			continue
		}
		splits[stem] = cmp.Or(splits[stem], &split{})
		splits[stem][p] = one
	}
	inImage := namesImage(parent)
	if own := splits[""]; own != nil && inImage && own[imagePart].value == "" && own[repositoryPart].value == "" {
		if i := slices.IndexFunc(all, func(one setting) bool { return one.name == "name" }); i >= 0 {
			own[imagePart] = all[i]
		}
	}
	joined := map[setting]bool{}
	for stem, parts := range splits {
		where := cmp.Or(parts[imagePart], parts[repositoryPart]).at
		if stem == "" && where.path == at.field(cmp.Or(parts[imagePart], parts[repositoryPart]).name).path {
			where = at // The whole section is the reference.
		}
		if s.join(where, parts, inImage) {
			for _, one := range parts {
				joined[one] = true
			}
		}
	}
	for _, one := range all {
		switch {
		case joined[one]:
		case inImage && hasVersion(one.value) && s.consider(one.at, one.value, true): // images: {agent: agent:1.0}
		default:
			s.text(one.at, one.name, one.value)
		}
	}
}

// join considers the reference that the parts make. It returns false if they
// are not the pieces of one, so that each is searched alone.
func (s *scanner) join(at place, parts *split, inImage bool) bool {
	name := parts.name()
	if name == "" || strings.ContainsAny(name, " \n") {
		return false
	}
	labelled := inImage || slices.ContainsFunc(parts[:], func(one setting) bool {
		return slices.Contains(words(one.name), "image")
	})
	alone := name == parts[imagePart].value
	switch version := parts.version(); {
	case hasVersion(name) && alone:
		return false
	case hasVersion(name):
		s.consider(at, name, labelled)
	case version != "":
		s.consider(at, name+version, labelled)
	case alone && !slices.Contains(words(parts[imagePart].name), "base"):
		return false
	case labelled && strings.Contains(name, "/"):
		if ref, ok := parse(name); ok {
			s.warnf(ref.Repository+":", "%s names %s but no tag; list the image under images, with the tag that will run",
				at, ref.Repository)
		}
	}
	return true
}

// name joins the registry, the repository and the image, as far as one lacks the other.
func (p *split) name() string {
	name := p[imagePart].value
	if name == "" && p[repositoryPart].value == "" {
		return ""
	}
	for _, outer := range []string{p[repositoryPart].value, p[registryPart].value} {
		outer = strings.TrimSuffix(outer, "/")
		if outer != "" && !hasHost(name) && !strings.HasPrefix(name, outer+"/") {
			name = strings.TrimSuffix(outer+"/"+name, "/")
		}
	}
	return name
}

// version returns ":TAG", "@DIGEST", both or nothing.
func (p *split) version() string {
	tag := cmp.Or(p[tagPart].value, p[versionPart].value)
	sum := p[digestPart].value
	if strings.HasPrefix(tag, "sha256:") {
		tag, sum = "", tag
	}
	var version string
	if tag != "" {
		version = ":" + tag
	}
	if sum = strings.TrimPrefix(sum, "sha256:"); len(sum) == 64 && !strings.Contains(tag, "@") {
		version += "@sha256:" + sum
	}
	return version
}
