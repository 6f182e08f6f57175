<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS 3 (Kilted). fastdds.xml has the same settings for Fast DDS 2. -->
<profiles xmlns="http://www.eprosima.com">
  <!-- What was sent to a stalled or killed process stays in the sender's shared memory. In the default 512 kB
       that leaves no gap for a whole trajectory, and Fast DDS then drops every reply to everyone, silently. -->
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>roomy_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>2097152</segment_size>
      <maxMessageSize>8192</maxMessageSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="cvae_dmp_planner" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>roomy_shared_memory</transport_id>
      </userTransports>
      <builtin>
        <discovery_config>
          <!-- A node that misses another's first announcement waits for its next, by default for 3 s. -->
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>250000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <kind>RELIABLE</kind>
        <!-- A reply to a client that is not yet fully discovered is dropped after this long, by default 0.1 s.
             Discovery retries once a second. -->
        <max_blocking_time>
          <sec>3</sec>
          <nanosec>500000000</nanosec>
        </max_blocking_time>
      </reliability>
    </qos>
    <times>
      <!-- A lost reply is sent again after this long, by default 3 s. -->
      <heartbeat_period>
        <sec>0</sec>
        <nanosec>100000000</nanosec>
      </heartbeat_period>
    </times>
  </data_writer>
</profiles>
