# Drives one point from four pods. Fill in the start time as you apply it:
#
#     sed "s/START_AT/$(($(date +%s) + 120))/" job.yaml | kubectl apply -f -
#
# When the job has ended, run `loadgen merge /results/START_AT --out point.json` wherever
# the volume is mounted. The claim must allow ReadWriteMany.
apiVersion: batch/v1
kind: Job
metadata:
  name: loadgen
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A retried shard would run alone, and one that fails must not stop the others.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app: loadgen
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: loadgen
      containers:
        - name: loadgen
          image: loadgen:latest # built from examples/Dockerfile
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --url=http://llm:8000
            - --isl=8k
            - --osl=1k
            - --concurrency=16384
            - --shard=auto/4
            - --start-at=START_AT
            - --out=/results/START_AT
          # There is no CPU limit: throttling pauses the client in the middle of a run.
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
          volumeMounts:
            - name: results
              mountPath: /results
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: loadgen-results
        - name: scratch
          emptyDir: {}
