// A five-tuple from an IPv4 header and the 8 bytes after it. A query's identifier is the asking end's port.
`default_nettype none

module nf_tuple (
    input wire [159:0] ip,
    input wire [63:0] l4,
    input wire has_ports,
    input wire icmp,
    output wire [103:0] tuple,
    output wire request,
    output wire reply
);
    wire [7:0] icmp_type = l4[63:56];
    wire [15:0] identifier = l4[31:16];
    assign request = icmp && (icmp_type == 8'd8 || icmp_type == 8'd13);  // echo, timestamp
    assign reply = icmp && (icmp_type == 8'd0 || icmp_type == 8'd14);

    wire [15:0] src_port = has_ports ? l4[63:48] : request ? identifier : 16'd0;
    wire [15:0] dst_port = has_ports ? l4[47:32] : reply ? identifier : 16'd0;
    assign tuple = {ip[63:0], src_port, dst_port, ip[87:80]};

    wire unused = &{1'b0, ip, l4};
endmodule

`default_nettype wire
