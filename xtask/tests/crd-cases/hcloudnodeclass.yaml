- within: [HCloudNodeClass]
  checks:
    - good: [{spec: null}]

- within: [HCloudNodeClass.spec]
  checks:
    - keyword: required
      good: [{firewallIDs: null, sshKeyIDs: null, labels: null, userData: null, userDataSecretRef: null, kubelet: null}]
      bad: [{locations: null}, {imageSelector: null}]
    - {field: locations, keyword: minItems, good: [1, 200], bad: [0]}
    - {field: networkID, keyword: minimum, good: [1, 9223372036854775807], bad: [0]}
    - {field: networkID, bad: [9223372036854775808, 1.5, "1"]}
    - {field: imageSelector, keyword: required, good: [{version: null, selector: null}], bad: [{family: null}]}
    - {field: imageSelector.family, keyword: enum, good: [talos, ubuntu], bad: [Ubuntu, windows]}
    - {field: placementGroupStrategy, keyword: enum, good: [spread, none], bad: [cluster]}
    - {field: placementGroupStrategy, keyword: default, becomes: spread, good: [none], bad: [""]}
    - {field: enablePublicIPv4, keyword: default, becomes: true, good: [false, true], bad: ["false"]}
    - {field: enablePublicIPv6, keyword: default, becomes: true, good: [false, true], bad: [0]}
    - field: userDataSecretRef
      keyword: required
      good: [{namespace: "", name: "", key: ""}]
      bad: [{namespace: null}, {name: null}, {key: null}]
    # Senseless, but karpenter-provider-hetzner 2.1 accepts them, so they may be stored already.
    - good:
        - {locations: ["", Mars, Mars]}
        - {firewallIDs: [0, -1, -1], sshKeyIDs: [-9223372036854775808, 0, 0]}
        - {labels: {"not a key!": "not a value!", karpenter.sh/cluster: other}}
        - {imageSelector: {family: ubuntu, version: "", selector: {"a,b": "c=d"}}}
        - {userData: ""}

- within: [HCloudNodeClass.status]
  checks:
    - field: resolvedImages[]
      keyword: required
      good: [{architecture: riscv, imageID: -1}]
      bad: [{architecture: null}, {imageID: null}]

# The rest is new since 2.1.
- within: [HCloudNodeClass.spec]
  checks:
    - rule: placementGroupIDs contradicts
      good: [{placementGroupIDs: [1]}, {placementGroupIDs: [1], placementGroupStrategy: null}, {placementGroupStrategy: none}]
      bad: [{placementGroupIDs: [1], placementGroupStrategy: none}]
    - {field: placementGroupIDs, keyword: minItems, good: [1], bad: [0]}
    - {field: placementGroupIDs, keyword: maxItems, good: [50], bad: [51]}
    - {field: placementGroupIDs, keyword: x-kubernetes-list-type, good: [[1, 2]], bad: [[1, 1]]}
    - {field: "placementGroupIDs[]", with: {placementGroupIDs: [7]}, keyword: minimum, good: [1], bad: [0]}
    - field: vmMemoryOverheadPercent
      keyword: pattern
      good: ["0", "7", "07.5", "49.99"]
      bad: ["", "50", "-1", "7.", ".5", "7.555", 7%]
    - {field: vmMemoryOverheadPercent, good: [null], bad: [7]}

- within: [HCloudNodeClass.spec]
  checks:
    - rule: both name the network
      good: [{networkID: null, networkSelector: {name: a}}]
      bad: [{networkSelector: {name: a}}]
    - rule: subnet needs a network
      with: {enablePublicIPv6: true}
      good: [{subnet: 10.0.1.0/24}, {networkID: null, networkSelector: {name: a}, subnet: 10.0.1.0/24}]
      bad: [{networkID: null, subnet: 10.0.1.0/24}]
    - rule: cannot start without any address
      good: [{networkID: null, enablePublicIPv4: true}, {networkID: null, enablePublicIPv6: null}]
      bad: [{networkID: null}]
    - {field: subnet, keyword: pattern, good: [10.0.1.0/24], bad: ["", 10.0.1.0, "fd00::/64"]}
    - {field: firewallSelectors, with: {firewallSelectors: [{name: a}]}, keyword: maxItems, good: [50], bad: [51]}
    - {field: sshKeySelectors, with: {sshKeySelectors: [{name: a}]}, keyword: maxItems, good: [50], bad: [51]}

- within: [HCloudNodeClass.spec.networkSelector, "HCloudNodeClass.spec.firewallSelectors[]", "HCloudNodeClass.spec.sshKeySelectors[]"]
  checks:
    - rule: give a name or labels
      with: {networkID: null, networkSelector: {name: a}, firewallSelectors: [{name: a}], sshKeySelectors: [{name: a}]}
      good: [{labels: {a: b}}, {name: null, labels: {a: b}}, {labels: {}}]
      bad: [{name: null}, {name: null, labels: {}}]

- within: [HCloudNodeClass.spec.imageSelector]
  checks:
    - {field: family, keyword: enum, good: [debian, custom], bad: [Debian]}
    - rule: ids leaves nothing
      good: [{ids: [1], version: null, selector: null}]
      bad: [{ids: [1], version: null}, {ids: [1], selector: null}]
    - rule: the family custom needs
      good: [{family: custom}, {family: custom, ids: [1], version: null, selector: null}]
      bad: [{family: custom, selector: null}, {family: custom, selector: {}}]
    - {field: ids, with: &by-id {imageSelector: {family: custom, ids: [7]}}, keyword: minItems, good: [1], bad: [0]}
    - {field: ids, with: *by-id, keyword: maxItems, good: [2], bad: [3]}
    - {field: "ids[]", with: *by-id, keyword: minimum, good: [1], bad: [0]}

- within: [HCloudNodeClass.status]
  checks:
    - {field: observedSizes, good: [[{}, {serverType: cx23, orderedAt: never, capacity: {cpu: many}}]]}

- within: [HCloudNodeClass.spec.kubelet]
  checks:
    - good: [{systemReserved: null, kubeReserved: {}, evictionHard: null, maxPods: null}]
    - {field: maxPods, keyword: minimum, good: [1], bad: [0]}
    - {field: maxPods, keyword: maximum, good: [1024], bad: [1025]}
    - field: evictionHard
      rule: the keys must be among
      good:
        - {allocatableMemory.available: "1", pid.available: "1", nodefs.available: "1", nodefs.inodesFree: "1"}
        - {imagefs.available: "1", imagefs.inodesFree: "1", containerfs.available: "1", containerfs.inodesFree: "1"}
      bad: [{memory: "1"}, {memory.inodesFree: "1"}]
    - {field: "evictionHard{}", keyword: pattern, good: ["0", 1Gi, 0%, 7.5%, 100%], bad: ["", -1Mi, 101%, 100.1%, -1%]}
    - {field: "evictionHard{}", keyword: maxLength, good: [32], bad: [33]}

- within: [HCloudNodeClass.spec.kubelet.systemReserved, HCloudNodeClass.spec.kubelet.kubeReserved]
  checks:
    - rule: the keys must be among
      good: [{cpu: "1", memory: 1Gi, ephemeral-storage: 1G, pid: "1000"}]
      bad: [{pods: "1"}, {Memory: 1Gi}]
    - {field: "{}", keyword: pattern, good: ["0", 100m, 1.5Gi, "1e3"], bad: ["", "-1", 10%, 1GB]}
    - {field: "{}", keyword: maxLength, good: [32], bad: [33]}

- within: [HCloudNodeClass.spec]
  checks:
    - rule: the image family talos goes with
      good:
        - {bootstrap: {distribution: talos}}
        - {bootstrap: {distribution: kubeadm}, imageSelector: {family: debian}}
        - {bootstrap: {distribution: talos}, imageSelector: {family: custom, ids: [7]}}
      bad: [{bootstrap: {distribution: kubeadm}}, {bootstrap: {distribution: talos}, imageSelector: {family: ubuntu}}]

- within: [HCloudNodeClass.spec.bootstrap]
  checks:
    - keyword: required
      with: &joining
        imageSelector: {family: custom, ids: [7]}
        bootstrap: {distribution: k3s, server: "https://a", version: v1, extraConfig: a, tokenSecretRef: {name: a, key: b}}
      good: [{version: null, extraConfig: null, tokenSecretRef: null}]
      bad: [{distribution: null}]
    - {field: distribution, with: *joining, keyword: enum, good: [kubeadm, k3s, rke2], bad: [K3s, k0s]}
    - {field: distribution, with: {bootstrap: {distribution: talos}}, keyword: enum, good: [talos], bad: [Talos]}
    - {rule: need server, with: *joining, good: [{distribution: kubeadm, server: null}], bad: [{server: null}, {distribution: rke2, server: null}]}
    - {rule: takes no extraConfig, with: *joining, good: [{distribution: talos, extraConfig: null}], bad: [{distribution: talos}]}
    - rule: takes no caHash
      with: *joining
      good: [{caHash: &hash 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}]
      bad: [{distribution: talos, extraConfig: null, caHash: *hash}]
    - field: caHash
      with: *joining
      keyword: pattern
      good: [*hash, "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
      bad: ["", abc]
    - {field: server, with: *joining, keyword: pattern, good: ["https://10.0.0.2:6443"], bad: ["http://a", "10.0.0.2:6443"]}
    - {field: server, with: *joining, keyword: maxLength, good: [2048], bad: [2049]}
    - {field: version, with: *joining, keyword: pattern, good: [v1.34.3+k3s1], bad: [1.34.3, "v1 $(id)"]}
    - {field: version, with: *joining, keyword: maxLength, good: [64], bad: [65]}
    - {field: extraConfig, with: *joining, keyword: maxLength, good: [16384], bad: [16385]}
    - {field: tokenSecretRef, with: *joining, keyword: required, good: [{namespace: a}], bad: [{name: null}, {key: null}]}
