# A worker inside the build image itself, for clusters with no container engine. It takes one job and exits.
#   docker build -f docker/one-job.Dockerfile --build-arg BUILD_IMAGE=YOUR_MANYLINUX_IMAGE -t allwheel-one-job .
ARG BUILD_IMAGE
FROM ${BUILD_IMAGE}
ARG PIP_INDEX_URL
COPY . /tmp/source
RUN /opt/python/cp312-cp312/bin/python -m venv /opt/allwheel \
 && /opt/allwheel/bin/pip install --no-cache-dir '/tmp/source[farm]' \
 && rm -rf /tmp/source
# The container is thrown away after its job, so a project's before-all may change it.
ENV ALLWHEEL_DISPOSABLE=1 ALLWHEEL_WORK_DIR=/tmp/work
ENTRYPOINT ["/opt/allwheel/bin/allwheel"]
CMD ["worker", "--runner", "host", "--one-job"]
