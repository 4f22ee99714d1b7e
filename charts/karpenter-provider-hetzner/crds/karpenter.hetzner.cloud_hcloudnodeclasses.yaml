---
# Generated from the Rust types by `cargo xtask codegen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hcloudnodeclasses.karpenter.hetzner.cloud
spec:
  group: karpenter.hetzner.cloud
  names:
    categories:
    - karpenter
    kind: HCloudNodeClass
    plural: hcloudnodeclasses
    shortNames:
    - hcnc
    singular: hcloudnodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: "How servers are created on Hetzner Cloud: where, from which image, in which network, and how they join."
        properties:
          spec:
            description: >-
              The settings of new servers. A class without them is accepted, but cannot be
              used.
            properties:
              bootstrap:
                description: >-
                  Has the operator write what joins a server to the cluster. When left out, the
                  user data must do that.
                properties:
                  caHash:
                    description: "The hash by which a node recognises the cluster's CA: what follows `sha256:` in kubeadm's join command, or `K10` in a k3s or RKE2 token. When left out, it is worked out."
                    pattern: ^(sha256:)?[0-9a-f]{64}$
                    type: string
                  distribution:
                    description: What the cluster was made with.
                    enum:
                    - kubeadm
                    - k3s
                    - rke2
                    - talos
                    type: string
                  extraConfig:
                    description: >-
                      A YAML mapping to merge into the agent's `config.yaml`, or into kubeadm's
                      JoinConfiguration.
                    maxLength: 16384
                    type: string
                  server:
                    description: >-
                      The URL that nodes join, such as `https://10.0.0.2:6443`. RKE2 listens for them
                      on port 9345. When left out, kubeadm takes the one in `kube-public/cluster-info`
                      and Talos the one in its configuration.
                    maxLength: 2048
                    pattern: ^https://
                    type: string
                  tokenSecretRef:
                    description: >-
                      A join token for every node to share. When left out, each gets a short-lived
                      one of its own, except with Talos, which keeps the one in its configuration.
                    properties:
                      key:
                        description: Which entry of the Secret to read.
                        type: string
                      name:
                        description: The Secret's name.
                        type: string
                      namespace:
                        description: The namespace that the Secret is in. When left out, it is the operator's.
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  version:
                    description: >-
                      The Kubernetes release to install, such as `v1.34.3` or `v1.34.3+k3s1`. When
                      left out, it is the control plane's. It may not be newer than that.
                    maxLength: 64
                    pattern: ^v[0-9A-Za-z.+_-]+$
                    type: string
                required:
                - distribution
                type: object
                x-kubernetes-validations:
                - message: k3s and rke2 need server; add the URL that agents join
                  rule: has(self.server) || self.distribution in ['kubeadm', 'talos']
                - message: talos takes no extraConfig; put it in the worker configuration
                  rule: "!has(self.extraConfig) || self.distribution != 'talos'"
                - message: talos takes no caHash, as its configuration holds the CA; remove it
                  rule: "!has(self.caHash) || self.distribution != 'talos'"
              enablePublicIPv4:
                default: true
                description: Whether servers get a public IPv4 address, which Hetzner charges for.
                type: boolean
              enablePublicIPv6:
                default: true
                description: Whether servers get a public IPv6 network.
                type: boolean
              firewallIDs:
                description: The ids of the firewalls that apply to every server.
                items:
                  format: int64
                  type: integer
                type: array
              firewallSelectors:
                description: >-
                  Finds further firewalls. Each entry must match at least one, and a server takes
                  five in all.
                items:
                  description: Finds resources of the Hetzner project by name, by labels, or by both.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels that it must all have.
                      type: object
                    name:
                      description: The exact name.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give a name or labels
                    rule: has(self.name) || (has(self.labels) && size(self.labels) > 0)
                maxItems: 50
                type: array
              imageSelector:
                description: Which image servers boot. It is looked up for each architecture.
                properties:
                  family:
                    description: "The operating system: one of Hetzner's `ubuntu` or `debian` images, a `talos` snapshot in the project, or a `custom` snapshot of anything else."
                    enum:
                    - talos
                    - ubuntu
                    - debian
                    - custom
                    type: string
                  ids:
                    description: "The very images to use, whatever their descriptions: one id for each architecture."
                    items:
                      format: int64
                      minimum: 1
                      type: integer
                    maxItems: 2
                    minItems: 1
                    type: array
                  selector:
                    additionalProperties:
                      type: string
                    description: >-
                      Labels that the image must all have. With these, only the project's snapshots
                      are searched.
                    type: object
                  version:
                    description: A version that the image's description must name, such as `24.04`.
                    type: string
                required:
                - family
                type: object
                x-kubernetes-validations:
                - message: ids leaves nothing for version or selector to choose; remove them
                  rule: "!has(self.ids) || !(has(self.version) || has(self.selector))"
                - message: the family custom needs ids or a selector
                  rule: >-
                    self.family != 'custom' || has(self.ids) || (has(self.selector) &&
                    size(self.selector) > 0)
              kubelet:
                description: >-
                  The kubelet's settings, which tell how much room a new node will have. They are
                  sent to it only with `bootstrap`. Otherwise they must say what the user data
                  sets.
                properties:
                  evictionHard:
                    additionalProperties:
                      maxLength: 32
                      pattern: >-
                        ^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                      type: string
                    description: "The levels below which the kubelet evicts pods, by signal: an amount or a percentage."
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        the keys must be among memory.available, allocatableMemory.available,
                        pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree,
                        containerfs.available, containerfs.inodesFree
                      rule: >-
                        self.all(key, key in ['memory.available', 'allocatableMemory.available',
                        'pid.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available',
                        'imagefs.inodesFree', 'containerfs.available', 'containerfs.inodesFree'])
                  kubeReserved:
                    additionalProperties:
                      maxLength: 32
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      type: string
                    description: "What is set aside for the kubelet and the container runtime, such as `cpu: 100m`."
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among cpu, memory, ephemeral-storage, pid
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                  maxPods:
                    description: The most pods that a node runs. When left out, it is 110.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                  systemReserved:
                    additionalProperties:
                      maxLength: 32
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      type: string
                    description: "What is set aside for the operating system, such as `memory: 200Mi`."
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among cpu, memory, ephemeral-storage, pid
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                type: object
              labels:
                additionalProperties:
                  type: string
                description: Labels for the server in the Hetzner project. They do not reach the Node.
                type: object
              locations:
                description: The Hetzner locations where servers may be created, such as `fsn1` or `hel1`.
                items:
                  type: string
                minItems: 1
                type: array
              networkID:
                description: >-
                  The id of the private network that every server is attached to. With neither
                  this nor `networkSelector`, servers have only their public addresses.
                format: int64
                minimum: 1
                type: integer
              networkSelector:
                description: Finds the private network instead of `networkID`. Exactly one must match.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels that it must all have.
                    type: object
                  name:
                    description: The exact name.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give a name or labels
                  rule: has(self.name) || (has(self.labels) && size(self.labels) > 0)
              placementGroupIDs:
                description: >-
                  The ids of existing placement groups to use, instead of groups created for each
                  pool.
                items:
                  format: int64
                  minimum: 1
                  type: integer
                maxItems: 50
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              placementGroupStrategy:
                default: spread
                description: Whether a pool's servers are kept on different hosts (`spread`) or not (`none`).
                enum:
                - spread
                - none
                type: string
              sshKeyIDs:
                description: The ids of the SSH keys that may log in as root.
                items:
                  format: int64
                  type: integer
                type: array
              sshKeySelectors:
                description: Finds further SSH keys. Each entry must match at least one.
                items:
                  description: Finds resources of the Hetzner project by name, by labels, or by both.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels that it must all have.
                      type: object
                    name:
                      description: The exact name.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give a name or labels
                    rule: has(self.name) || (has(self.labels) && size(self.labels) > 0)
                maxItems: 50
                type: array
              subnet:
                description: >-
                  The IP range of the subnet that servers join, such as `10.0.1.0/24`. When left
                  out, Hetzner takes the network's last one.
                pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}/[0-9]{1,2}$
                type: string
              userData:
                description: >-
                  A cloud-init file or a Talos machine configuration. With `bootstrap` the join
                  is merged into it, and otherwise it is sent unchanged. Anyone who can read the
                  class can read it, so prefer `userDataSecretRef`.
                type: string
              userDataSecretRef:
                description: A Secret entry to use instead of `userData`. It is read at each launch.
                properties:
                  key:
                    description: Which entry of the Secret to read.
                    type: string
                  name:
                    description: The Secret's name.
                    type: string
                  namespace:
                    description: The namespace that the Secret is in.
                    type: string
                required:
                - key
                - name
                - namespace
                type: object
              vmMemoryOverheadPercent:
                description: >-
                  The percentage of a server's advertised memory that its operating system does
                  not see, from `"0"` to `"49.99"`. When left out, a cautious estimate is used.
                pattern: ^[0-4]?[0-9](\.[0-9]{1,2})?$
                type: string
            required:
            - imageSelector
            - locations
            type: object
            x-kubernetes-validations:
            - message: placementGroupIDs contradicts placementGroupStrategy none; remove one of the two
              rule: "!has(self.placementGroupIDs) || self.placementGroupStrategy != 'none'"
            - message: networkID and networkSelector both name the network; remove one of the two
              rule: "!has(self.networkID) || !has(self.networkSelector)"
            - message: subnet needs a network; add networkID or networkSelector
              rule: has(self.networkID) || has(self.networkSelector) || !has(self.subnet)
            - message: a server cannot start without any address; add networkID or enable a public IP
              rule: >-
                has(self.networkID) || has(self.networkSelector) || self.enablePublicIPv4 ||
                self.enablePublicIPv6
            - message: >-
                the image family talos goes with the distribution talos, and only with that;
                change one of the two
              rule: "!has(self.bootstrap) || self.imageSelector.family == 'custom' || (self.imageSelector.family == 'talos') == (self.bootstrap.distribution == 'talos')"
          status:
            description: Whether what the class names exists in the Hetzner project.
            properties:
              conditions:
                description: >-
                  The health of the class. It is `Ready` when `NetworkReady`, `LocationsReady`,
                  `ResourcesReady`, `UserDataReady`, `BootstrapReady` and `ImagesReady` hold.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the check last changed its answer.
                      format: date-time
                      type: string
                    message:
                      description: What the check found, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that was checked.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: What the check found, as one CamelCase word.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether the check passed. `Unknown` means that it could not be made.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The name of the check.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              networkIPRange:
                description: The addresses of the network, such as `10.0.0.0/16`.
                type: string
              observedSizes:
                description: >-
                  What Nodes of this class have really had. New servers are planned with these
                  figures.
                items:
                  description: What the newest Node of one server type has reported.
                  properties:
                    allocatable:
                      additionalProperties:
                        type: string
                      description: Its allocatable resources, less the requests of its static pods.
                      type: object
                    capacity:
                      additionalProperties:
                        type: string
                      description: Its capacity.
                      type: object
                    imageID:
                      description: The image that it ran. The entry holds only for that one.
                      format: int64
                      type: integer
                    orderedAt:
                      description: When its server was ordered, in RFC 3339.
                      type: string
                    serverType:
                      description: Such as `cx33`.
                      type: string
                    userDataHash:
                      description: >-
                        A hash of its user data, or of the name of the Secret with that. The entry
                        holds only for the same.
                      type: string
                  type: object
                type: array
              resolvedImages:
                description: The image that `imageSelector` finds, for each architecture that has one.
                items:
                  description: The image for one architecture.
                  properties:
                    architecture:
                      description: "The architecture in Hetzner's words: `x86` or `arm`."
                      type: string
                    diskGB:
                      description: >-
                        The smallest disk that it fits on, in GB. Types with a smaller one are not
                        offered.
                      format: int64
                      type: integer
                    imageID:
                      description: Hetzner's id of the image.
                      format: int64
                      type: integer
                  required:
                  - architecture
                  - imageID
                  type: object
                type: array
              selectedFirewallIDs:
                description: The firewalls that `firewallSelectors` finds.
                items:
                  format: int64
                  type: integer
                type: array
              selectedNetworkID:
                description: The network that `networkSelector` finds.
                format: int64
                type: integer
              selectedSSHKeyIDs:
                description: The keys that `sshKeySelectors` finds.
                items:
                  format: int64
                  type: integer
                type: array
            type: object
        title: HCloudNodeClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}
