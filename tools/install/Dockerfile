# The static program and nothing else to run. After `./dev package`, build it from the project's root:
#
#     docker build -f tools/install/Dockerfile -t feedlog build/release

FROM debian:12-slim AS files
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates
COPY feedlog-* /release/
RUN mkdir -p /image/usr/bin /image/etc/ssl/certs /image/data /image/tmp \
    && install /release/feedlog-*-linux-"$(uname -m)" /image/usr/bin/feedlog \
    && cp /release/feedlog-*-notices.txt /image/NOTICES \
    && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs \
    && echo 'feedlog:x:7420:7420::/data:' >/image/etc/passwd \
    && chown 7420:7420 /image/data && chmod 1777 /image/tmp

FROM scratch
COPY --from=files /image /
USER 7420:7420
WORKDIR /data
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["/usr/bin/feedlog"]
CMD ["serve", "events.feedlog", "--listen", "0.0.0.0:7420"]
