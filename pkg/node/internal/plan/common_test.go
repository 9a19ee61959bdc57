package plan

import (
	"encoding/json"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fromJSON[T any](data []byte) (value T) {
	must(0, json.Unmarshal(data, &value))
	return value
}
