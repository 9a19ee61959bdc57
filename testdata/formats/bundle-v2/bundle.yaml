apiVersion: kubeferry/v1
kind: Bundle
name: test
packages:
  - os: debian-99
    names: [tool]
    roles: [worker]
    repositories: [{url: "https://files.example.com/apt", key: site.asc, suites: [./]}]
