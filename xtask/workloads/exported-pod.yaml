# A made-up pod of real size, as kubectl exports one. `bench files` fills in what is between equals signs.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    prometheus.io/scrape: "true"
    checksum/config: "8f4ff31e78de58575487ce1eaf19922ad9b8a714e61a441c12e0c8b2bad640fb"
  creationTimestamp: "2027-01-01T10:00:00Z"
  generateName: svc-=APP=-6d82c07cd-
  labels:
    app.kubernetes.io/name: svc-=APP=
    app.kubernetes.io/instance: svc-=APP=
    pod-template-hash: "6d82c07cd"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:containers:
          k:{"name":"app"}:
            f:env:
              k:{"name":"SETTING_NUMBER_0"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_1"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_2"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_3"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_4"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_5"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_6"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_7"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_8"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_9"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_10"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_11"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_12"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_13"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_14"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_15"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_16"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_17"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_18"}:
                .: {}
                f:name: {}
                f:value: {}
              k:{"name":"SETTING_NUMBER_19"}:
                .: {}
                f:name: {}
                f:value: {}
    manager: kube-controller-manager
    operation: Update
    time: "2027-01-01T10:00:00Z"
  name: svc-=APP=-6d82c07cd-=POD=
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: ReplicaSet
    name: svc-=APP=-6d82c07cd
    uid: "50f244556f25e2a25a92118719c78df4"
  resourceVersion: "0"
  uid: cd613e30d8f16adf91b7584a2265b1f5
spec:
  containers:
  - env:
    - name: SETTING_NUMBER_0
      value: some-value-0-e3e70682c2094cac
    - name: SETTING_NUMBER_1
      value: some-value-1-a5d2f346baa9455
    - name: SETTING_NUMBER_2
      value: some-value-2-f728b4fa42485e3a
    - name: SETTING_NUMBER_3
      value: some-value-3-7c65c1e582e2e662
    - name: SETTING_NUMBER_4
      value: some-value-4-eb1167b367a9c378
    - name: SETTING_NUMBER_5
      value: some-value-5-d4713d60c8a70639
    - name: SETTING_NUMBER_6
      value: some-value-6-f7c1bd874da5e709
    - name: SETTING_NUMBER_7
      value: some-value-7-5ba91faf7a024204
    - name: SETTING_NUMBER_8
      value: some-value-8-e443df789558867f
    - name: SETTING_NUMBER_9
      value: some-value-9-37ebdcd9e87a1613
    - name: SETTING_NUMBER_10
      value: some-value-10-23a7711a81332876
    - name: SETTING_NUMBER_11
      value: some-value-11-23c6612f48268673
    - name: SETTING_NUMBER_12
      value: some-value-12-1846d424c17c6279
    - name: SETTING_NUMBER_13
      value: some-value-13-cca5a5a19e4d6e3c
    - name: SETTING_NUMBER_14
      value: some-value-14-fcbd04c340212ef7
    - name: SETTING_NUMBER_15
      value: some-value-15-88561712e8e5216a
    - name: SETTING_NUMBER_16
      value: some-value-16-b4862b21fb97d435
    - name: SETTING_NUMBER_17
      value: some-value-17-9a164106cf6a659e
    - name: SETTING_NUMBER_18
      value: some-value-18-259f4329e6f4590b
    - name: SETTING_NUMBER_19
      value: some-value-19-19488dec4f65d4d9
    image: registry.example/svc-=APP=:1.2.3
    imagePullPolicy: IfNotPresent
    livenessProbe:
      failureThreshold: 3
      httpGet:
        path: "/healthz"
        port: 8080
        scheme: HTTP
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    name: app
    ports:
    - containerPort: 8080
      name: http
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      httpGet:
        path: "/healthz"
        port: 8080
        scheme: HTTP
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits:
        memory: "2Gi"
      requests:
        cpu: "=CPU=m"
        memory: "=MEMORY=Mi"
    terminationMessagePath: "/dev/termination-log"
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: "/var/run/secrets/kubernetes.io/serviceaccount"
      name: kube-api-access-00000
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-=NODE=
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-00000
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2027-01-01T10:00:00Z"
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2027-01-01T10:00:00Z"
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2027-01-01T10:00:00Z"
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2027-01-01T10:00:00Z"
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2027-01-01T10:00:00Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://78e510617311d8a3c2ce6f447ed4d57b1e2feb89414c343c1027c4d1c386bbc4
    image: registry.example/svc-=APP=:1.2.3
    imageID: registry.example/x@sha256:85776e9add84f39e71545a137a1d50068d723104f77383c13458a748e9bb17bc
    lastState: {}
    name: app
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2027-01-01T10:00:00Z"
  hostIP: "10.0.0.5"
  phase: Running
  podIP: "10.1.2.3"
  qosClass: Burstable
  startTime: "2027-01-01T10:00:00Z"
