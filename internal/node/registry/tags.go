package registry

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

type tagList struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

// serveTags lists at most n of the tags that follow last.
func (h Handler) serveTags(w http.ResponseWriter, r *http.Request, t target) {
	var all []string
	for _, repository := range t.spellings() {
		all = append(all, h.Library.Tags(r.Context(), repository)...)
	}
	if len(all) == 0 {
		writeError(w, http.StatusNotFound, "NAME_UNKNOWN", fmt.Sprintf("%s is %v with a tag", t.repository, ErrUnknown))
		return
	}
	query := r.URL.Query()
	slices.Sort(all)
	page := slices.DeleteFunc(slices.Compact(all), func(tag string) bool { return tag <= query.Get("last") })
	limit, err := strconv.Atoi(query.Get("n"))
	if err == nil && limit >= 0 && limit < len(page) {
		page = page[:limit]
		if limit > 0 {
			query.Set("last", page[limit-1])
			next := url.URL{Path: r.URL.Path, RawQuery: query.Encode()}
			w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"`, next.String()))
		}
	}
	writeJSON(w, http.StatusOK, tagList{Name: t.repository, Tags: page})
}
