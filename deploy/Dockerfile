FROM python:3.12-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.txt "/source[kubernetes,postgresql]" \
    && useradd --system gpufolio && install -d -o gpufolio /data
USER gpufolio
ENV GPUFOLIO_HOME=/data
CMD ["gpufolio", "serve", "--host", "0.0.0.0"]
