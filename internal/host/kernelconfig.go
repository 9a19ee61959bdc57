package host

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
)

// IsBuiltIn reports whether the kernel's configuration has an option, such as NFT_QUEUE, compiled in.
// That is the only evidence of a module with no entry in /sys/module, on a host with no /lib/modules.
func (h Host) IsBuiltIn(option string) bool {
	config := h.Text("/boot/config-" + h.Sysctl("kernel.osrelease"))
	packed, _ := h.Files.ReadFile("/proc/config.gz") // Many kernels do not have it.
	if r, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		text, _ := io.ReadAll(r) // What could be read must do.
		config = string(text)
	}
	return strings.Contains("\n"+config+"\n", "\nCONFIG_"+option+"=y\n")
}

// QueueModules are those that let nftables hand packets to a program, each with its option in the configuration.
func QueueModules() map[string]string {
	return map[string]string{"nft_queue": "NFT_QUEUE", "nfnetlink_queue": "NETFILTER_NETLINK_QUEUE"}
}
