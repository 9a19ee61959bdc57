# The usual procedure with kubeadm, as a careful operator would script it: one
# function a stage. Whatever can be done at the desk has been done there.
address=$(ip -4 -o address show eth0 | sed 's/.*inet \([0-9.]*\).*/\1/')
name=$(hostname)
# The caller sets $planes to the number of control planes, which are etcd's members too.
members=$(for i in $(seq "$planes"); do echo "cp$i=https://10.77.0.1$i:2380"; done | paste -sd,)
endpoints=$(for i in $(seq "$planes"); do echo "https://10.77.0.1$i:2379"; done | paste -sd,)

# parts ROLE copies the programs and imports the images.
parts() {
	cp -r "hand/$1/root/." /
	sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
	ip route add 10.96.0.0/12 dev eth0
	echo 'nameserver 192.0.2.53' >/etc/resolv.kubernetes # CoreDNS stops if it has none.
	mkdir -p /etc/containerd
	cat >/etc/containerd/config.toml <<END
version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = '$(cat hand/pause)'
[plugins.'io.containerd.cri.v1.runtime']
restrict_oom_score_adj = true
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
SystemdCgroup = true
END
	cat >/etc/systemd/system/containerd.service <<END
[Service]
ExecStart=/usr/local/bin/containerd
Type=notify
Delegate=yes
KillMode=process
END
	cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
END
	systemctl daemon-reload
	systemctl start containerd
	ctr -n k8s.io images import --local "hand/$1/images.tar"
}

start_etcd() {
	pki=/etc/kubernetes/pki
	mkdir -p $pki
	tar -xf "site/kits/$name.kit" -C $pki ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key sa.key sa.pub etcd apiserver-etcd-client.crt apiserver-etcd-client.key
	systemd-run --unit=etcd /usr/local/bin/etcd --name="$name" --data-dir=/var/lib/etcd \
		--initial-cluster="$members" \
		--listen-peer-urls="https://$address:2380" --initial-advertise-peer-urls="https://$address:2380" \
		--listen-client-urls="https://$address:2379" --advertise-client-urls="https://$address:2379" \
		--cert-file=$pki/etcd/server.crt --key-file=$pki/etcd/server.key --trusted-ca-file=$pki/etcd/ca.crt --client-cert-auth \
		--peer-cert-file=$pki/etcd/peer.crt --peer-key-file=$pki/etcd/peer.key --peer-trusted-ca-file=$pki/etcd/ca.crt --peer-client-cert-auth
	until etcdctl --endpoints="https://$address:2379" --cacert=$pki/etcd/ca.crt --cert=$pki/etcd/peer.crt --key=$pki/etcd/peer.key endpoint health; do :; done
}

registration="nodeRegistration: {imagePullPolicy: Never, ignorePreflightErrors: [SystemVerification], kubeletExtraArgs: [{name: node-ip, value: $address}]}"
token=abcdef.0123456789abcdef

init() {
	cat >/tmp/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
localAPIEndpoint: {advertiseAddress: $address}
$registration
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
controlPlaneEndpoint: $address:6443
encryptionAlgorithm: ECDSA-P256
networking: {podSubnet: 10.244.0.0/16}
dns: {imageTag: $(sed 's/.*://' hand/coredns)}
etcd:
  external:
    endpoints: [$endpoints]
    caFile: /etc/kubernetes/pki/etcd/ca.crt
    certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
resolvConf: /etc/resolv.kubernetes
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
END
	kubeadm init --config /tmp/kubeadm.yaml
	sed "s|FLANNEL_IMAGE|$(cat hand/flannel)|; s|PLUGIN_IMAGE|$(cat hand/flannel-cni-plugin)|" flannel.yaml | kubectl apply -f -
}

# join [control-plane]
join() {
	cat >/tmp/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {bootstrapToken: {token: $token, apiServerEndpoint: "10.77.0.11:6443", unsafeSkipCAVerification: true}}
$registration
${1:+controlPlane: {localAPIEndpoint: {advertiseAddress: $address\}\}}
END
	kubeadm join --config /tmp/kubeadm.yaml
}
